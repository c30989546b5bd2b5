CREATE TABLE IF NOT EXISTS customers (id int PRIMARY KEY, country text NOT NULL);
CREATE TABLE IF NOT EXISTS orders (id int PRIMARY KEY, customer_id int REFERENCES customers, total numeric(10,2));

-- So that it can be run again. Debezium would not pass a TRUNCATE on.
DELETE FROM orders;
DELETE FROM customers;

INSERT INTO customers VALUES (17, 'DE'), (23, 'FR'), (31, 'DE');
INSERT INTO orders VALUES (1, 17, 25.25), (2, 23, 80.75), (3, 31, 310.49);
