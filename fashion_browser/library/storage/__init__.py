"""The library's SQLite files: connections, migrations, backups and the tables' rows."""
