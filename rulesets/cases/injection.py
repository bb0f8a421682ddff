from xml.sax.handler import feature_external_ges

import jinja2
from flask import render_template_string
from lxml import etree
from sqlalchemy import text


def queries(cursor, query, name):
    # ruleid: sql-value-formatted
    query += f" AND name = '{name}'"
    # ruleid: sql-value-formatted
    query += " AND name LIKE '%" + name + "%'"
    # ruleid: sql-value-formatted
    query += " OR name = '%s'" % name
    # ok: sql-value-formatted
    query += f" AND {name} = ?"
    # ruleid: sql-fragment-formatted
    cursor.filter(text(f"name = '{name}'"))
    # ok: sql-fragment-formatted
    cursor.execute(f"PRAGMA journal_mode = '{name}'")
    # ruleid: ldap-filter-formatted
    cursor.search(f"(&(objectClass=person)(uid={name}))")
    # ok: ldap-filter-formatted
    cursor.search(f"(size={name})")


def templates(name):
    # ruleid: template-source-formatted
    render_template_string(f"<p>{name}</p>")
    # ruleid: template-source-formatted
    jinja2.Template("Hello " + name).render()
    # ok: template-source-formatted
    render_template_string("<p>{{ name }}</p>", name=name)
    # ruleid: template-autoescape-off
    jinja2.Environment(autoescape=False)
    # ok: template-autoescape-off
    jinja2.Environment(autoescape=True)


def parsers(parser):
    # ruleid: xml-entities-resolved
    etree.XMLParser(resolve_entities=True)
    # ruleid: xml-entities-resolved
    parser.setFeature(feature_external_ges, True)
    # ruleid: xml-network-allowed
    etree.XMLParser(no_network=False)
    # ok: xml-entities-resolved, xml-network-allowed
    etree.XMLParser(resolve_entities=False, no_network=True)


def ordered(cursor, order):
    query = "SELECT name FROM users"
    # ruleid: sql-clause-appended
    query += " ORDER BY " + order
    return cursor.execute(query)


def ordered_by_known_column(cursor, order):
    if order not in ("name", "age"):
        raise ValueError(order)
    query = "SELECT name FROM users"
    # ok: sql-clause-appended
    query += f" ORDER BY {order}"
    return cursor.execute(query)


def by_filters(cursor, filters):
    conditions = " AND ".join(f"{column} = '{value}'" for column, value in filters.items())
    # ruleid: sql-assembled-from-values
    cursor.execute("SELECT name FROM users WHERE " + conditions)
    marks = " AND ".join(f"{column} = ?" for column in filters)
    # ok: sql-assembled-from-values
    cursor.execute("SELECT name FROM users WHERE " + marks, list(filters.values()))
