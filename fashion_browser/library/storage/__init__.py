"""Connections, migrations, backups and the tables' rows. The only SQL."""
