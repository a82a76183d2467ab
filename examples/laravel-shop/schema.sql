CREATE TABLE products (
  id    serial PRIMARY KEY,
  sku   varchar(64) NOT NULL UNIQUE,
  stock integer NOT NULL,
  -- Fencing tokens are far beyond 32 bits.
  fence bigint NOT NULL DEFAULT 0
);

CREATE TABLE orders (
  id  serial PRIMARY KEY,
  sku varchar(64) NOT NULL
);
