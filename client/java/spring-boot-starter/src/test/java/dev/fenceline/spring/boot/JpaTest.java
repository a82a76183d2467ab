package dev.fenceline.spring.boot;

import static dev.fenceline.FencelineException.Code.LEASE_LOST;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.zaxxer.hikari.HikariDataSource;
import dev.fenceline.FencedLock;
import dev.fenceline.FencelineException;
import dev.fenceline.Lease;
import dev.fenceline.LockClient;
import dev.fenceline.Safeguard;
import dev.fenceline.spring.FencelineLockRegistry;
import jakarta.persistence.AttributeConverter;
import jakarta.persistence.CascadeType;
import jakarta.persistence.Convert;
import jakarta.persistence.ElementCollection;
import jakarta.persistence.Embeddable;
import jakarta.persistence.Embedded;
import jakarta.persistence.Entity;
import jakarta.persistence.EntityManager;
import jakarta.persistence.EntityManagerFactory;
import jakarta.persistence.FetchType;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.GenerationType;
import jakarta.persistence.Id;
import jakarta.persistence.ManyToOne;
import jakarta.persistence.OneToMany;
import jakarta.persistence.PostLoad;
import jakarta.persistence.PreUpdate;
import jakarta.persistence.Transient;
import jakarta.persistence.Version;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import javax.sql.DataSource;
import org.hibernate.SessionFactory;
import org.hibernate.stat.Statistics;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.autoconfigure.aop.AopAutoConfiguration;
import org.springframework.boot.test.util.TestPropertyValues;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.dao.OptimisticLockingFailureException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.orm.jpa.EntityManagerHolder;
import org.springframework.orm.jpa.JpaTransactionManager;
import org.springframework.orm.jpa.LocalContainerEntityManagerFactoryBean;
import org.springframework.orm.jpa.SharedEntityManagerCreator;
import org.springframework.orm.jpa.persistenceunit.PersistenceManagedTypes;
import org.springframework.orm.jpa.vendor.HibernateJpaVendorAdapter;
import org.springframework.transaction.annotation.EnableTransactionManagement;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** Reads under a lock with Hibernate, of rows that the session had loaded before it. */
class JpaTest extends StarterTest {
  @Entity(name = "Product")
  static class Product {
    @Id String id;
    int stock;
    String title;
    int saves;
    @Embedded Shelf shelf;
    @Transient boolean soldOut;

    @Convert(converter = Notes.class)
    StringBuilder notes;

    @ManyToOne(fetch = FetchType.LAZY)
    Product successor;

    @OneToMany(mappedBy = "product", cascade = CascadeType.ALL, orphanRemoval = true)
    List<Sale> sales = new ArrayList<>();

    @ElementCollection Map<String, Integer> prices = new HashMap<>();

    @PostLoad
    void derive() {
      soldOut = stock == 0;
    }

    @PreUpdate
    void audit() {
      saves++;
    }

    @Override
    public String toString() {
      return id + " with " + stock;
    }
  }

  @Embeddable
  static class Shelf {
    int items;
  }

  /** Its values have no equals method, so Hibernate takes them for changed at every flush. */
  static class Notes implements AttributeConverter<StringBuilder, String> {
    @Override
    public String convertToDatabaseColumn(StringBuilder notes) {
      return notes == null ? null : notes.toString();
    }

    @Override
    public StringBuilder convertToEntityAttribute(String text) {
      return text == null ? null : new StringBuilder(text);
    }
  }

  @Entity(name = "Sale")
  static class Sale {
    @Id
    @GeneratedValue(strategy = GenerationType.IDENTITY)
    Long id;

    int price;
    @ManyToOne Product product;
  }

  @Entity(name = "Account")
  static class Account {
    @Id String id;
    int balance;
    @Version int version;
  }

  static class Shop {
    @Locked("#name")
    @Transactional
    <T> T locked(Object name, Callable<T> work) throws Exception {
      return work.call();
    }

    @Locked(name = "#name", without = Safeguard.FRESH_ENTITIES)
    @Transactional
    <T> T optedOut(String name, Callable<T> work) throws Exception {
      return work.call();
    }

    @Transactional
    <T> T transaction(Callable<T> work) throws Exception {
      return work.call();
    }

    @Transactional(readOnly = true)
    <T> T readOnly(Callable<T> work) throws Exception {
      return work.call();
    }

    @Transactional(propagation = Propagation.REQUIRES_NEW)
    <T> T newTransaction(Callable<T> work) throws Exception {
      return work.call();
    }
  }

  /** Boot 3 and Boot 4 set up the same beans, but from classes of different names. */
  @EnableTransactionManagement
  @ImportAutoConfiguration({
    AopAutoConfiguration.class,
    FencelineAutoConfiguration.class,
    LockedAutoConfiguration.class
  })
  static class Application {
    @Bean
    HikariDataSource pool() {
      HikariDataSource pool = new HikariDataSource();
      pool.setJdbcUrl("jdbc:h2:mem:jpa;LOCK_TIMEOUT=20000");
      return pool;
    }

    @Bean
    LocalContainerEntityManagerFactoryBean entityManagerFactory(DataSource pool) {
      var factory = new LocalContainerEntityManagerFactoryBean();
      factory.setDataSource(pool);
      factory.setJpaVendorAdapter(new HibernateJpaVendorAdapter());
      factory.setManagedTypes(
          PersistenceManagedTypes.of(
              Product.class.getName(), Sale.class.getName(), Account.class.getName()));
      factory.setJpaPropertyMap(Map.of("hibernate.hbm2ddl.auto", "create-only"));
      return factory;
    }

    @Bean
    JpaTransactionManager transactionManager(EntityManagerFactory factory) {
      return new JpaTransactionManager(factory);
    }
  }

  private interface Way {
    Object around(Callable<Object> work) throws Exception;
  }

  private static final AnnotationConfigApplicationContext CONTEXT =
      new AnnotationConfigApplicationContext();

  private final Shop shop = CONTEXT.getBean(Shop.class);
  private final LockClient locks = CONTEXT.getBean(LockClient.class);
  private final EntityManagerFactory factory = CONTEXT.getBean(EntityManagerFactory.class);
  private final EntityManager entities =
      SharedEntityManagerCreator.createSharedEntityManager(factory);
  private final JdbcTemplate sql = new JdbcTemplate(CONTEXT.getBean(DataSource.class));

  @BeforeAll
  static void start() {
    TestPropertyValues.of("fenceline.address=" + FIRST.address(), "fenceline.token=")
        .applyTo(CONTEXT);
    CONTEXT.register(Application.class, Shop.class);
    CONTEXT.refresh();
  }

  @AfterAll
  static void stop() {
    CONTEXT.close();
  }

  @BeforeEach
  void fillTheStock() {
    addProduct(name);
  }

  @Test
  void everyWayToLockReadsTheRowAgainInsideOrOutsideTheTransaction() throws Exception {
    FencedLock both = locks.getMultiLock(name, name + "b");
    List<Way> ways =
        List.of(
            work -> shop.locked(name, work),
            work -> locks.withLock(name, lease -> work.call()),
            work ->
                new FencelineLockRegistry(locks).<Object, Exception>executeLocked(name, work::call),
            work -> {
              both.lock();
              try {
                return work.call();
              } finally {
                both.unlock();
              }
            },
            work -> {
              try (Lease lease = locks.acquire(name)) {
                return work.call();
              }
            });
    for (Way way : ways) {
      Callable<Object> purchase =
          () -> {
            product();
            sellElsewhere();
            return way.around(() -> shop.transaction(this::sell));
          };
      inView(purchase);
      shop.transaction(purchase);
    }
    assertThat(stock()).isEqualTo(50 - 4 * ways.size());
  }

  @Test
  void withoutTheSafeguardASaleIsLost() throws Exception {
    inView(
        () -> {
          product();
          sellElsewhere();
          return shop.optedOut(name, this::sell);
        });
    assertThat(stock()).isEqualTo(49);
  }

  @Test
  void buyersWhoLookFirstBuyExactlyTheStock() throws Exception {
    Callable<Integer> buyer =
        () -> {
          int bought = 0;
          while (inView(() -> product() != null && shop.locked(name, this::sell) > 0)) {
            bought++;
          }
          return bought;
        };
    int sold = 0;
    for (Future<Integer> each :
        IntStream.range(0, 6).mapToObj(i -> onAnotherThread(buyer)).toList()) {
      sold += each.get();
    }
    assertThat(sold).isEqualTo(50);
  }

  @Test
  void anEntityThatIsPassedInIsFreshInEveryPartAndKeepsItsWrites() throws Exception {
    addProduct(name + "next");
    elsewhere("insert into Sale (price, product_id) values (1, ?)");
    inView(
        () -> {
          Product product = product();
          Shelf shelf = product.shelf;
          List<Sale> sales = product.sales;
          Sale changedChild = sales.get(0);
          changedChild.price = 7;
          assertThat(product.prices).isEmpty();
          elsewhere(
              "update Product set stock = 0, items = 3, successor_id = id || 'next' where id = ?");
          elsewhere("insert into Sale (price, product_id) values (2, ?)");
          elsewhere(
              "insert into Product_prices (Product_id, prices_KEY, prices) values (?, 'EUR', 5)");
          return shop.locked(
              name,
              () -> {
                assertThat(product.soldOut).isTrue();
                assertThat(product.successor)
                    .isSameAs(entities.getReference(Product.class, name + "next"));
                assertThat(product.prices).containsOnly(Map.entry("EUR", 5));
                assertThat(sales).hasSize(2).contains(changedChild).allMatch(entities::contains);
                product.prices.put("USD", 6);
                shelf.items--;
                return sales.add(saleOf(product));
              });
        });
    assertThat(sql.queryForList("select price from Sale where product_id = ?", Integer.class, name))
        .containsExactlyInAnyOrder(7, 2, 0);
    assertThat(number("select items from Product where id = ?")).isEqualTo(2);
    assertThat(number("select sum(prices) from Product_prices where Product_id = ?")).isEqualTo(11);
  }

  @Test
  void aRefreshWritesNothingAndTakesOneQueryForAllEntitiesOfAType() throws Exception {
    IntStream.range(0, 20).forEach(i -> addProduct(name + i));
    Statistics statistics = factory.unwrap(SessionFactory.class).getStatistics();
    inView(
        () -> {
          List<Product> all =
              entities
                  .createQuery("from Product where id like :name", Product.class)
                  .setParameter("name", name + "%")
                  .getResultList();
          elsewhere("update Product set stock = 1 where id like ? || '%'");
          statistics.setStatisticsEnabled(true);
          shop.locked(name, () -> assertThat(all).hasSize(21).allMatch(each -> each.stock == 1));
          statistics.setStatisticsEnabled(false);
          return assertThat(statistics.getPrepareStatementCount()).isOne();
        });
  }

  @Test
  void readOnlyEntitiesAreFreshAndADeletedRowIsGone() throws Exception {
    shop.readOnly(
        () -> {
          product();
          sellElsewhere();
          assertThat(shop.locked(name, this::product).stock).isEqualTo(49);
          elsewhere("delete from Product where id = ?");
          assertThat(shop.locked(name + "b", this::product)).isNull();
          return null;
        });
  }

  @Test
  void aValueThatCannotBeComparedDoesNotCountAsAChange() throws Exception {
    elsewhere("update Product set notes = 'fragile' where id = ?");
    inView(
        () -> {
          product().notes.append("!");
          sellElsewhere();
          return shop.locked(name, this::sell);
        });
    assertThat(stock()).isEqualTo(48);
    assertThat(number("select length(notes) from Product where id = ?")).isEqualTo(8);
  }

  @Test
  void aVersionStillCatchesAStaleWrite() {
    elsewhere("insert into Account (id, balance, version) values (?, 10, 0)");
    Callable<Object> withdrawal =
        () -> {
          Account account = entities.find(Account.class, name);
          elsewhere("update Account set balance = 5, version = 1 where id = ?");
          return shop.locked(name, () -> account.balance -= 10);
        };
    assertThatThrownBy(() -> inView(withdrawal))
        .isInstanceOf(OptimisticLockingFailureException.class);
    assertThat(number("select balance from Account where id = ?")).isEqualTo(5);
  }

  @Test
  void anEntityThatIsPassedInWithAChangeIsSaved() throws Exception {
    inView(
        () -> {
          product().title = "new";
          return shop.locked(
              name,
              () -> {
                entities.flush();
                return null;
              });
        });
    assertThat(number("select saves from Product where id = ? and title = 'new'")).isOne();
  }

  @Test
  void anEntityThatWasChangedUnderNoLockIsRefusedAnotherChange() throws Exception {
    Callable<Object> purchase =
        () -> {
          product().title = "seen";
          return shop.locked(name, this::sell);
        };
    Callable<Object> flushedAndStale =
        () -> {
          product().title = "seen";
          sellElsewhere();
          return shop.locked(
              name,
              () -> {
                sell();
                entities.flush();
                return null;
              });
        };
    for (Way outer : List.<Way>of(this::inView, shop::transaction)) {
      for (Callable<Object> work : List.of(purchase, flushedAndStale)) {
        assertThatThrownBy(() -> outer.around(work))
            .hasMessageContainingAll("Product was changed before the lock", name);
      }
    }
    assertThat(stock()).isEqualTo(48);
  }

  @Test
  void changesUnderNestedLocksAfterALockOrToANewEntityAreOrdinary() throws Exception {
    shop.transaction(
        () -> {
          Sale sale = saleOf(product());
          entities.persist(sale);
          sale.price = 1;
          shop.locked(name, () -> sale.price += sell() + shop.locked(name + "b", this::sell));
          return shop.locked(name + "c", this::sell);
        });
    shop.transaction(
        () -> {
          product().title = "before";
          shop.locked(name, () -> shop.newTransaction(this::product));
          return product().title = "after";
        });
    assertThat(stock()).isEqualTo(47);
  }

  @Test
  void aStaleChangeUnderAnotherLockIsRefusedToo() {
    Callable<Object> purchase =
        () -> {
          shop.locked(name + "other", () -> product().title = "seen");
          sellElsewhere();
          return shop.locked(name, this::sell);
        };
    assertThatThrownBy(() -> shop.transaction(purchase)).hasMessageContaining("stale values");
    assertThat(stock()).isEqualTo(49);
  }

  @Test
  void aLeaseThatRunsOutWhileTheCommitWaitsForARowRollsBack() throws Exception {
    try (var rival = CONTEXT.getBean(DataSource.class).getConnection()) {
      rival.setAutoCommit(false);
      rival.createStatement().execute("update Product set stock = 10 where id = '" + name + "'");
      Future<?> commit =
          onAnotherThread(
              () -> {
                awaitHolders(1);
                awaitHolders(0);
                rival.commit();
                return null;
              });
      assertFails(
          LEASE_LOST,
          () ->
              locks.withLock(
                  name,
                  EXCLUSIVE.ttl(SHORT).autoRenew(false),
                  lease -> shop.transaction(this::sell)));
      commit.get();
    }
    assertThat(stock()).isEqualTo(10);
  }

  @Test
  void buyersWhoWaitWithAConnectionDoNotFreezeTheSale() throws Exception {
    Lease earlier = other.acquire(name);
    Future<Integer> withoutConnection = onAnotherThread(() -> shop.locked(name, this::sell));
    awaitWaiters(1);
    Callable<Integer> buyer =
        () -> {
          try {
            return inView(() -> product() == null ? 0 : shop.locked(name, this::sell));
          } catch (FencelineException e) {
            assertThat(e).hasMessageContainingAll("deadlock", "pool");
            return 0;
          }
        };
    var buyers = IntStream.range(0, 14).mapToObj(i -> onAnotherThread(buyer)).toList();
    awaitWaiters(11);
    earlier.close();
    withoutConnection.get();
    int sold = 1;
    for (Future<Integer> each : buyers) {
      sold += each.get();
    }
    assertThat(stock()).isEqualTo(50 - sold);
  }

  /** What open-in-view does around a request. */
  private <T> T inView(Callable<T> request) throws Exception {
    try (EntityManager session = factory.createEntityManager()) {
      TransactionSynchronizationManager.bindResource(factory, new EntityManagerHolder(session));
      try {
        return request.call();
      } finally {
        TransactionSynchronizationManager.unbindResource(factory);
      }
    }
  }

  private Product product() {
    return entities.find(Product.class, name);
  }

  /** Returns how many it sold. */
  private int sell() {
    int count = Math.min(1, product().stock);
    product().stock -= count;
    return count;
  }

  private static Sale saleOf(Product product) {
    Sale sale = new Sale();
    sale.product = product;
    return sale;
  }

  private void addProduct(String id) {
    sql.update("insert into Product (id, stock, saves, items) values (?, 50, 0, 0)", id);
  }

  private void sellElsewhere() {
    elsewhere("update Product set stock = stock - 1 where id = ?");
  }

  /** On another thread, and so in no transaction of this one. */
  private void elsewhere(String update) {
    assertThat(onAnotherThread(() -> sql.update(update, name))).succeedsWithin(LONG);
  }

  private int stock() {
    return number("select stock from Product where id = ?");
  }

  private int number(String query) {
    return sql.queryForObject(query, Integer.class, name);
  }
}
