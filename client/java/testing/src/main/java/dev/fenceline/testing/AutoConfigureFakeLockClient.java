package dev.fenceline.testing;

import dev.fenceline.spring.boot.FencelineAutoConfiguration;
import dev.fenceline.spring.boot.LockedAutoConfiguration;
import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Inherited;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.context.annotation.Import;

/**
 * Makes a Spring Boot test's {@code LockClient} a {@link FakeLockClient}, even if the application
 * defines its own. The fake has the {@code fenceline.*} properties and the listener beans. In a
 * slice such as {@code @DataJpaTest}, it also makes {@code @Locked} work.
 */
@Documented
@Inherited
@Target(ElementType.TYPE)
@Retention(RetentionPolicy.RUNTIME)
@ImportAutoConfiguration({FencelineAutoConfiguration.class, LockedAutoConfiguration.class})
@Import(ClientReplacer.class)
public @interface AutoConfigureFakeLockClient {}
