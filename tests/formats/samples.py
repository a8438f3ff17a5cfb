"""Small files of each format."""

from xml.sax.saxutils import escape

from pcl.records.articles import NewsRow, RejectedRow

FIRST = "The council opened a “winter café” for homeless people on Tuesday."
SECOND = "It will stay open until the end of March, a spokeswoman said."


def texts(rows):
    return [text for row in rows if isinstance(row, NewsRow) for text in row.paragraphs]


def rejected(rows):
    return [(row.line, row.reason) for row in rows if isinstance(row, RejectedRow)]


def page(*paragraphs, head=""):
    return f"""<!DOCTYPE html><html><head><title>Café opens</title>{head}</head><body>
        <nav><a href="/">Home</a> <a href="/sport">Sport</a></nav>
        <article><h1>Café opens</h1>{"".join(f"<p>{text}</p>" for text in paragraphs)}</article>
        <footer><p>The Courier is published by a company of the same name.</p></footer></body></html>"""


def rss(*entries, tag="content:encoded", prolog='<?xml version="1.0" encoding="UTF-8"?>'):
    """Each entry is a link and its HTML."""
    items = "".join(
        f"""<item><title>Story {number}</title><link>{escape(link)}</link><{tag}>{escape(html)}</{tag}>
        <pubDate>Wed, 04 Mar 2026 10:00:00 +0200</pubDate></item>"""
        for number, (link, html) in enumerate(entries, 1)
    )
    return f"""{prolog}<rss version="2.0" xmlns:content="http://purl.org/rss/1.0/modules/content/">
        <channel><title>Courier</title>{items}</channel></rss>"""


def link_next(feed, url):
    link = f'<link xmlns="http://www.w3.org/2005/Atom" rel="next" href="{escape(url)}"/>'
    return feed.replace("<channel>", f"<channel>{link}")


def write_docx(path, *paragraphs):
    import docx

    document = docx.Document()
    document.add_heading("Café opens", 0)
    for text in paragraphs:
        document.add_paragraph(text)
    document.save(path)
    return path


def write_xlsx(path, **sheets):
    import openpyxl

    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path
