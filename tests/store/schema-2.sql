BEGIN TRANSACTION;
CREATE TABLE recbole_poi_checkins (
	number INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	visitor BIGINT NOT NULL,
	milliseconds BIGINT NOT NULL,
	place INTEGER NOT NULL,
	utc_offset DOUBLE NOT NULL,
	rating DOUBLE,
	UNIQUE (visitor, milliseconds, place)
);
INSERT INTO "recbole_poi_checkins" VALUES(1,1,1688205600000,2,120.0,1.0);
INSERT INTO "recbole_poi_checkins" VALUES(2,1,1688209200000,1,120.0,-999.0);
INSERT INTO "recbole_poi_checkins" VALUES(3,2,1688205660000,2,120.0,4.5);
CREATE TABLE recbole_poi_erased_places (
	digest TEXT NOT NULL,
	PRIMARY KEY (digest)
);
INSERT INTO "recbole_poi_erased_places" VALUES('6820832b7d1f5fdaaee9f96699590a98fa7303a11cf6617ad7315e799c6d13ef');
CREATE TABLE recbole_poi_erased_users (
	digest TEXT NOT NULL,
	until BIGINT NOT NULL,
	was_known BOOLEAN NOT NULL,
	PRIMARY KEY (digest)
);
INSERT INTO "recbole_poi_erased_users" VALUES('ab3167734da0bc294faef602e3e60621a69b2dcae396fd0f770733dfedc1fd0d',1798900718941,1);
CREATE TABLE recbole_poi_friendships (
	source BIGINT NOT NULL,
	target BIGINT NOT NULL,
	write BIGINT NOT NULL,
	PRIMARY KEY (source, target)
);
INSERT INTO "recbole_poi_friendships" VALUES(1,2,1);
CREATE TABLE recbole_poi_keys (
	secret TEXT NOT NULL,
	PRIMARY KEY (secret)
);
INSERT INTO "recbole_poi_keys" VALUES('8103063c24e5be535c94d48ccca6f4a121122bb4d783c231133a20365c5bad01');
CREATE TABLE "recbole_poi_places" (
	number INTEGER NOT NULL,
	id TEXT,
	zone TEXT NOT NULL,
	name TEXT NOT NULL,
	category TEXT NOT NULL,
	visibility TEXT NOT NULL,
	opening_hours TEXT NOT NULL,
	latitude DOUBLE,
	longitude DOUBLE,
	closed BOOLEAN NOT NULL,
	write BIGINT NOT NULL,
	listed BOOLEAN NOT NULL,
	rezoned BOOLEAN NOT NULL,
	PRIMARY KEY (number),
	UNIQUE (id)
);
INSERT INTO "recbole_poi_places" VALUES(1,'bar','Europe/Berlin','Bar Nord','Bar','public','',48.141,11.58,0,1,1,0);
INSERT INTO "recbole_poi_places" VALUES(2,'cafe','Europe/Berlin','Café Süd','Café','public','',48.14,11.58,0,1,1,0);
INSERT INTO "recbole_poi_places" VALUES(3,NULL,'','','','','',NULL,NULL,0,3,1,0);
CREATE TABLE recbole_poi_probes (
	padding TEXT NOT NULL
);
CREATE TABLE recbole_poi_rejected_files (
	path TEXT NOT NULL,
	PRIMARY KEY (path)
);
CREATE TABLE recbole_poi_users (
	number INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	id TEXT NOT NULL,
	UNIQUE (id)
);
INSERT INTO "recbole_poi_users" VALUES(1,'ann');
INSERT INTO "recbole_poi_users" VALUES(2,'bo');
CREATE TABLE recbole_poi_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT recbole_poi_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "recbole_poi_version" VALUES('2');
CREATE TABLE recbole_poi_waiting (
	number INTEGER NOT NULL,
	visitor BIGINT NOT NULL,
	poi TEXT NOT NULL,
	time TEXT NOT NULL,
	rating DOUBLE,
	PRIMARY KEY (number),
	UNIQUE (poi, visitor, time)
);
INSERT INTO "recbole_poi_waiting" VALUES(5,2,'later','1688205720',2.0);
CREATE TABLE "recbole_poi_writes" (
	number INTEGER NOT NULL,
	stamp BIGINT NOT NULL,
	forgotten BIGINT,
	simulated BOOLEAN NOT NULL,
	last_user BIGINT NOT NULL,
	last_checkin BIGINT NOT NULL,
	PRIMARY KEY (number)
);
INSERT INTO "recbole_poi_writes" VALUES(1,8588606678680580017,NULL,0,3,4);
INSERT INTO "recbole_poi_writes" VALUES(2,3990529316454944601,NULL,0,3,5);
INSERT INTO "recbole_poi_writes" VALUES(3,4421804264496387588,3,0,3,5);
CREATE INDEX ix_recbole_poi_waiting_visitor ON recbole_poi_waiting (visitor);
CREATE INDEX ix_recbole_poi_friendships_write ON recbole_poi_friendships (write);
CREATE INDEX ix_recbole_poi_places_write ON recbole_poi_places (write);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('recbole_poi_users',3);
INSERT INTO "sqlite_sequence" VALUES('recbole_poi_checkins',4);
COMMIT;
