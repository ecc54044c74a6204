-- Run once by a superuser, with psql 15 or later and DB_PASSWORD in the environment.
-- The workers get a database of their own and no rights beyond it. They make their own tables.
\getenv password DB_PASSWORD
CREATE ROLE craps_worker LOGIN PASSWORD :'password';
CREATE DATABASE craps OWNER craps_worker ENCODING 'UTF8' TEMPLATE template0;
REVOKE ALL ON DATABASE craps FROM PUBLIC;
