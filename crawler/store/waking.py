"""The statement that tells deliveries of new work."""

from sqlalchemy import ColumnElement, Update, select

from crawler.store.tables import deliveries


def wake_deliveries(*conditions: ColumnElement[bool]) -> Update:
    """Every writer of several deliveries locks them in the order of their ids, so that no two deadlock."""
    in_order = select(deliveries.c.id).where(*conditions).order_by(deliveries.c.id).with_for_update()
    update = deliveries.update().where(deliveries.c.id.in_(in_order.correlate(None)))
    return update.values(wakes=deliveries.c.wakes + 1)
