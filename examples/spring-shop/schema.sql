-- For PostgreSQL and for MariaDB.
CREATE TABLE stock (
  sku       varchar(100) PRIMARY KEY,
  remaining integer NOT NULL,
  -- The highest fencing token seen. Tokens are far beyond 32 bits.
  fence     bigint NOT NULL DEFAULT 0
);

CREATE TABLE sale (
  id            serial PRIMARY KEY,
  sku           varchar(100) NOT NULL,
  quantity      integer NOT NULL,
  fencing_token bigint NOT NULL
);
