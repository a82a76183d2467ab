<FindBugsFilter>
  <!-- Generated from the proto. -->
  <Match>
    <Package name="dev.fenceline.v1"/>
  </Match>
  <!-- Its volatile fields make it look shared; the others are touched only on the loop. -->
  <Match>
    <Class name="dev.fenceline.LeaseRenewer"/>
    <Bug pattern="AT_NONATOMIC_64BIT_PRIMITIVE,AT_STALE_THREAD_WRITE_OF_PRIMITIVE"/>
  </Match>
  <!-- Hibernate returns null where its package's annotation says that it doesn't. -->
  <Match>
    <Class name="dev.fenceline.LoadedEntity"/>
    <Bug pattern="RCN_REDUNDANT_NULLCHECK_OF_NONNULL_VALUE"/>
  </Match>
  <!-- It translates the exception into those of Spring Integration. -->
  <Match>
    <Class name="dev.fenceline.spring.FencelineLockRegistry$Adapter"/>
    <Bug pattern="IMSE_DONT_CATCH_IMSE"/>
  </Match>
</FindBugsFilter>
