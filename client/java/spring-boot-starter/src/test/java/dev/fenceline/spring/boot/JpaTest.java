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
import jakarta.persistence.EmbeddedId;
import jakarta.persistence.Entity;
import jakarta.persistence.EntityManager;
import jakarta.persistence.EntityManagerFactory;
import jakarta.persistence.FetchType;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.GenerationType;
import jakarta.persistence.Id;
import jakarta.persistence.ManyToOne;
import jakarta.persistence.OneToMany;
import jakarta.persistence.OneToOne;
import jakarta.persistence.PersistenceException;
import jakarta.persistence.PostLoad;
import jakarta.persistence.PreUpdate;
import jakarta.persistence.Transient;
import jakarta.persistence.Version;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import java.util.stream.Stream;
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
    Note notes;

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

  static class Note {
    String text;

    Note(String text) {
      this.text = text;
    }
  }

  /** Its values have no equals method, so Hibernate takes them for changed at every flush. */
  static class Notes implements AttributeConverter<Note, String> {
    @Override
    public String convertToDatabaseColumn(Note notes) {
      return notes == null ? null : notes.text;
    }

    @Override
    public Note convertToEntityAttribute(String text) {
      return text == null ? null : new Note(text);
    }
  }

  @Entity(name = "Sale")
  static class Sale {
    @Id
    @GeneratedValue(strategy = GenerationType.IDENTITY)
    Long id;

    int price;

    @ManyToOne(cascade = CascadeType.DETACH)
    Product product;
  }

  @Embeddable
  record Place(String product, int aisle) {}

  @Entity(name = "Bin")
  static class Bin {
    @EmbeddedId Place place;
    int items;

    @OneToOne(mappedBy = "bin")
    Label label;

    @ElementCollection(fetch = FetchType.EAGER)
    Set<String> tags = new HashSet<>();
  }

  @Entity(name = "ColdBin")
  static class ColdBin extends Bin {
    int degrees;
  }

  @Entity(name = "Label")
  static class Label {
    @Id String id;
    @OneToOne Bin bin;
  }

  @Entity(name = "Account")
  static class Account {
    @Id String id;
    int balance;
    @Version int version;

    @OneToMany(mappedBy = "account")
    List<Card> cards = new ArrayList<>();
  }

  @Entity(name = "Card")
  static class Card {
    @Id String id;
    @ManyToOne Account account;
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
              Stream.of(
                      Product.class,
                      Sale.class,
                      Account.class,
                      Card.class,
                      Bin.class,
                      ColdBin.class,
                      Label.class)
                  .map(Class::getName)
                  .toArray(String[]::new)));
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
  void aSecondSaleInOneRequestIsFreshToo() throws Exception {
    inView(
        () -> {
          shop.locked(name, this::sell);
          sellElsewhere();
          return shop.locked(name, this::sell);
        });
    assertThat(stock()).isEqualTo(47);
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
    assertThat(sum(IntStream.range(0, 6).mapToObj(i -> onAnotherThread(buyer)).toList()))
        .isEqualTo(50);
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
  void aChangeToAnEntityWhoseRowWasDeletedIsRefusedAndItsParentStaysManaged() throws Exception {
    Callable<Sale> deletedMeanwhile =
        () -> {
          elsewhere("insert into Sale (price, product_id) values (1, ?)");
          Sale sale = product().sales.get(0);
          elsewhere("delete from Sale where product_id = ?");
          return sale;
        };
    inView(
        () -> {
          Sale sale = deletedMeanwhile.call();
          return shop.locked(name, () -> sale.product.stock--);
        });
    assertThat(stock()).isEqualTo(49);
    Callable<Object> refund =
        () -> {
          Sale sale = deletedMeanwhile.call();
          return shop.locked(name, () -> sale.price = -sell());
        };
    assertThatThrownBy(() -> inView(refund)).hasMessageContaining("had been deleted");
    assertThat(stock()).isEqualTo(49);
  }

  @Test
  void subclassesCompositeKeysProxiesAndInverseSidesAreFreshToo() throws Exception {
    shop.transaction(
        () -> {
          for (int aisle = 0; aisle < 3; aisle++) {
            Bin bin = new ColdBin();
            bin.place = new Place(name, aisle);
            entities.persist(bin);
          }
          return null;
        });
    inView(
        () -> {
          Product proxy = entities.getReference(Product.class, name);
          assertThat(proxy).hasToString(name + " with 50");
          ColdBin bin = (ColdBin) entities.find(Bin.class, new Place(name, 0));
          entities.find(Bin.class, new Place(name, 1));
          entities.find(Bin.class, new Place(name, 2));
          sellElsewhere();
          elsewhere("update Bin set items = 4, degrees = -18 where product = ?");
          elsewhere("delete from Bin where product = ? and aisle = 1");
          elsewhere("insert into Label (id, bin_product, bin_aisle) values ('label', ?, 0)");
          elsewhere("insert into Bin_tags (Bin_product, Bin_aisle, tags) values (?, 0, 'ice')");
          return shop.locked(
              name,
              () -> {
                assertThat(proxy).hasToString(name + " with 49");
                assertThat(List.of(bin.items, bin.degrees)).containsExactly(4, -18);
                assertThat(bin.label).isSameAs(entities.find(Label.class, "label"));
                assertThat(bin.label.bin).isSameAs(bin);
                assertThat(entities.find(Bin.class, new Place(name, 1))).isNull();
                return bin.tags.add("fish");
              });
        });
    assertThat(number("select count(*) from Bin_tags where Bin_product = ?")).isEqualTo(2);
  }

  @Test
  void aTransactionThatHasFailedReadsNothingAgain() {
    Callable<Object> work =
        () -> {
          Product product = product();
          assertThatThrownBy(entities.createNativeQuery("select nothing")::getResultList)
              .isInstanceOf(PersistenceException.class);
          sellElsewhere();
          return assertThat(locks.<Integer, Exception>withLock(name, lease -> product.stock))
              .isEqualTo(50);
        };
    assertThatThrownBy(() -> shop.transaction(work)).hasMessageContaining("rollback-only");
  }

  @Test
  void cartsInOppositeOrdersAreSoldOrRefusedAsADeadlock() throws Exception {
    List<String> cart = List.of(name, name + "b");
    addProduct(cart.get(1));
    List<Future<Integer>> buyers = new ArrayList<>();
    for (int i = 0; i < 16; i++) {
      List<String> lines = List.of(cart.get(i % 2), cart.get(1 - i % 2));
      Callable<Integer> checkout =
          () -> {
            for (String sku : lines) {
              shop.locked(sku, () -> entities.find(Product.class, sku).stock--);
            }
            return 1;
          };
      buyers.add(onAnotherThread(() -> orZeroAfterDeadlock(() -> shop.transaction(checkout))));
    }
    int sold = sum(buyers);
    assertThat(sold).isGreaterThanOrEqualTo(8);
    assertThat(number("select sum(stock) from Product where id like ? || '%'"))
        .isEqualTo(100 - 2 * sold);
  }

  @Test
  void aValueWithoutAnEqualsMethodDoesNotCountAsAChange() throws Exception {
    elsewhere("update Product set notes = 'fragile' where id = ?");
    inView(
        () -> {
          product();
          sellElsewhere();
          return shop.locked(name, this::sell);
        });
    assertThat(stock()).isEqualTo(48);
    assertThat(number("select length(notes) from Product where id = ?")).isEqualTo(7);
  }

  @Test
  void aConvertedValueWithoutAnEqualsMethodIsFresh() throws Exception {
    elsewhere("update Product set notes = 'seats:' where id = ?");
    inView(
        () -> {
          product();
          elsewhere("update Product set notes = 'seats: 1' where id = ?");
          return shop.locked(name, () -> product().notes.text += " 2");
        });
    assertThat(number("select count(*) from Product where id = ? and notes = 'seats: 1 2'"))
        .isOne();
  }

  @Test
  void aCollectionThatTheVersionDoesNotCoverIsFresh() throws Exception {
    elsewhere("insert into Account (id, balance, version) values (?, 10, 0)");
    inView(
        () -> {
          Account account = entities.find(Account.class, name);
          assertThat(account.cards).isEmpty();
          elsewhere("insert into Card (id, account_id) values (random_uuid(), ?)");
          elsewhere("update Account set balance = 5, version = 1 where id = ?");
          return shop.locked(
              name,
              () -> {
                assertThat(account.cards).hasSize(1);
                assertThat(account.version).isZero();
                return assertThat(account.balance).isEqualTo(10);
              });
        });
  }

  @Test
  void aVersionStillCatchesAStaleWrite() {
    elsewhere("insert into Account (id, balance, version) values (?, 10, 0)");
    Callable<Object> withdrawal =
        () -> {
          Account account = entities.find(Account.class, name);
          elsewhere("update Account set balance = 5, version = 1 where id = ?");
          return shop.locked(
              name,
              () -> {
                assertThat(account.version).isZero();
                return account.balance -= 10;
              });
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
    Callable<Integer> request = () -> product() == null ? 0 : shop.locked(name, this::sell);
    Callable<Integer> buyer = () -> orZeroAfterDeadlock(() -> inView(request));
    var buyers = IntStream.range(0, 14).mapToObj(i -> onAnotherThread(buyer)).toList();
    awaitWaiters(11);
    earlier.close();
    int sold = withoutConnection.get() + sum(buyers);
    assertThat(sold).isBetween(1, 14);
    assertThat(stock()).isEqualTo(50 - sold);
  }

  private static int orZeroAfterDeadlock(Callable<Integer> purchase) throws Exception {
    try {
      return purchase.call();
    } catch (FencelineException e) {
      assertThat(e).hasMessageContaining("deadlock");
      return 0;
    }
  }

  private static int sum(List<? extends Future<Integer>> purchases) throws Exception {
    int sum = 0;
    for (Future<Integer> each : purchases) {
      sum += each.get();
    }
    return sum;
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
