"""Database expressions."""

from typing import Any

from django.db.models import DateField, Func, IntegerField, QuerySet, Subquery


class UtcDay(Func):
    """The UTC date of a datetime. Unlike `TruncDate`, it is pure SQL on SQLite, as a generated column requires."""

    function = "date"
    output_field = DateField()

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, template="(%(expressions)s AT TIME ZONE 'UTC')::date")


def build_count_subquery(rows: QuerySet[Any]) -> Subquery:
    """Count `rows`, filtered by an `OuterRef`, for `annotate`. `Count` would group the whole table for one page."""
    return Subquery(rows.order_by().values(count=Func(template="COUNT(*)", output_field=IntegerField())))
