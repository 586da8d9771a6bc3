"""The application's side of a test database, the same for SQLite and PostgreSQL."""

import sqlite3


class Database:
    def __init__(self, url):
        self.url = url
        self.is_sqlite = url.startswith("sqlite")
        self.connection = self.connect()

    def connect(self):
        if self.is_sqlite:
            path = self.url.removeprefix("sqlite:///")
            connection = sqlite3.connect(path, check_same_thread=False)
            connection.execute("PRAGMA synchronous = OFF")
            return connection
        import psycopg

        return psycopg.connect(self.url)

    def run(self, sql, *values, commit=True):
        """One statement, with `?` for each value."""
        if self.is_sqlite or not values:
            cursor = (
                self.connection.execute(sql, values) if values else self.connection.execute(sql)
            )
        else:
            cursor = self.connection.execute(sql.replace("?", "%s"), values)
        rows = cursor.fetchall() if cursor.description else None
        if commit:
            self.connection.commit()
        return rows
