-- Spillway's tables; docs/storage.md describes them. Times are microseconds since 1970.
-- Those that a data folder has too have the same columns in the same order.

DO $$ BEGIN
  IF to_regnamespace('spillway') IS NULL THEN CREATE SCHEMA spillway; END IF;
END $$;
SET LOCAL search_path = spillway;

-- One row. Nodes lock it to join, and to take the lead of a route.
CREATE TABLE fleet (version bigint NOT NULL, last_session bigint NOT NULL, import bigint);
INSERT INTO fleet VALUES (1, 0);

CREATE TABLE nodes (
  node text PRIMARY KEY, session bigint NOT NULL UNIQUE, home text NOT NULL,
  description text NOT NULL, lease bigint NOT NULL, patience bigint NOT NULL,
  renewed bigint NOT NULL, leaving boolean NOT NULL DEFAULT false,
  ended boolean NOT NULL DEFAULT false) WITH (fillfactor = 20);
-- Apart from `nodes`, so that nothing can hold up the renewal of a lease.
CREATE TABLE statuses (node text PRIMARY KEY, wanted boolean NOT NULL, status bytea NOT NULL);
CREATE TABLE mail (
  id bigserial, route text NOT NULL, session bigint NOT NULL, body bytea NOT NULL,
  PRIMARY KEY (session, route, id));

CREATE TABLE streams (
  stream text PRIMARY KEY, trimmed_last bigint NOT NULL DEFAULT 0,
  trimmed_bytes bigint NOT NULL DEFAULT 0, unreadable bigint NOT NULL DEFAULT 0,
  delayed bigint NOT NULL DEFAULT 0, last bigint NOT NULL DEFAULT 0,
  bytes bigint NOT NULL DEFAULT 0, time bigint NOT NULL DEFAULT 0) WITH (fillfactor = 20);
-- What `publish` checks an event against.
CREATE TABLE declared (stream text PRIMARY KEY, format text NOT NULL, max_size bigint NOT NULL);
CREATE TABLE chunks (
  stream text, last bigint, count bigint NOT NULL, time bigint NOT NULL, stamp bigint NOT NULL,
  bytes_through bigint NOT NULL, events bytea NOT NULL, PRIMARY KEY (stream, last));
CREATE TABLE ids (stream text, id bytea, PRIMARY KEY (stream, id));
CREATE TABLE delayed (
  stream text, due bigint, events bytea NOT NULL, number bigserial UNIQUE,
  PRIMARY KEY (stream, due, number));
CREATE TABLE bookmarks (stream text, source bytea, value bytea NOT NULL, PRIMARY KEY (stream, source));
CREATE TABLE unreadable (
  stream text, number bigserial, time bigint NOT NULL, error bytea NOT NULL, data bytea NOT NULL,
  PRIMARY KEY (stream, number));
CREATE TABLE incoming (
  stream text, number bigserial, key bytea NOT NULL, id bytea NOT NULL, due bigint,
  data bytea NOT NULL, PRIMARY KEY (stream, number));

-- `session` is that of the lead, 0 for a command, or NULL.
CREATE TABLE routes (
  route text PRIMARY KEY, epoch bigint NOT NULL, progress bytea, session bigint, team text,
  touched bigint NOT NULL DEFAULT 0, serial bigint NOT NULL DEFAULT 0,
  stamp bigint NOT NULL DEFAULT 0) WITH (fillfactor = 20);
CREATE TABLE aside (
  route text, position bigint, key bytea NOT NULL, published bigint NOT NULL, history bytea,
  lane bytea, due bigint NOT NULL, tempo bigint NOT NULL, data bytea NOT NULL,
  PRIMARY KEY (route, position));
CREATE INDEX ON aside (route, tempo, due, position) WHERE lane IS NULL;
CREATE INDEX ON aside (route, lane, position) WHERE lane IS NOT NULL;
CREATE TABLE gates (
  route text, lane bytea, due bigint NOT NULL, tempo bigint NOT NULL, PRIMARY KEY (route, lane));
CREATE INDEX ON gates (route, tempo, due);
CREATE TABLE dead (
  route text, position bigint, key bytea NOT NULL, published bigint NOT NULL, history bytea,
  reason bigint NOT NULL, died bigint NOT NULL, error bytea NOT NULL, data bytea NOT NULL,
  PRIMARY KEY (route, position));
CREATE TABLE outbox (
  sequence bigserial, route text, stamp bigint NOT NULL, stream bytea NOT NULL,
  events bytea NOT NULL, PRIMARY KEY (route, sequence));
CREATE TABLE inbox (id bigserial PRIMARY KEY, route text NOT NULL, body bytea NOT NULL, reply bytea);
CREATE TABLE notices (
  id bigserial PRIMARY KEY, time bigint NOT NULL, kind bytea NOT NULL, route bytea NOT NULL,
  message bytea NOT NULL);
CREATE TABLE documents (name bytea PRIMARY KEY, expires bigint, body bytea NOT NULL);
CREATE INDEX ON documents (expires) WHERE expires IS NOT NULL;

-- The default compression costs more time than the disk does.
ALTER TABLE chunks ALTER events SET STORAGE EXTERNAL;
ALTER TABLE delayed ALTER events SET STORAGE EXTERNAL;
ALTER TABLE outbox ALTER events SET STORAGE EXTERNAL;
ALTER TABLE mail ALTER body SET STORAGE EXTERNAL;

CREATE FUNCTION clock() RETURNS bigint LANGUAGE sql
RETURN (date_part('epoch', clock_timestamp()) * 1e6)::bigint;

-- Makes this transaction durable on any server's settings, and bounds its waits for locks.
CREATE FUNCTION begin_write() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF current_setting('synchronous_commit') = 'off' THEN
    PERFORM set_config('synchronous_commit', 'on', true);
  END IF;
  PERFORM set_config('lock_timeout', '1s', true);
END $$;

-- For the tables that plain statements change.
CREATE FUNCTION before_write() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM begin_write();
  RETURN NULL;
END $$;
CREATE TRIGGER durable BEFORE INSERT OR UPDATE OR DELETE ON inbox EXECUTE FUNCTION before_write();
CREATE TRIGGER durable BEFORE INSERT OR UPDATE ON documents EXECUTE FUNCTION before_write();
