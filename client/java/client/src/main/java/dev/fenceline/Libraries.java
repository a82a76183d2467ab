package dev.fenceline;

/** Which of the optional libraries are present. The classes that use one load only with it. */
final class Libraries {
  static final boolean SPRING_TRANSACTIONS =
      has("org.springframework.transaction.support.TransactionSynchronizationManager");
  static final boolean SPRING_WEB =
      has("org.springframework.web.context.request.RequestContextHolder");

  /** Version 6.4 or later. */
  static final boolean HIBERNATE =
      has("org.springframework.orm.jpa.EntityManagerHolder")
          && has("org.hibernate.engine.spi.EntityHolder");

  private Libraries() {}

  private static boolean has(String className) {
    try {
      Class.forName(className, false, Libraries.class.getClassLoader());
      return true;
    } catch (ClassNotFoundException | LinkageError e) {
      return false;
    }
  }
}
