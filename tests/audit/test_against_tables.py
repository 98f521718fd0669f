"""sitemap_check --against, with a CSV or a text file as people save them."""

from io import BytesIO
from zipfile import ZipFile

import pytest

from sitemaps_app.audit.baseline import tables
from tests.audit.baselines import index, refusal, totals
from tests.audit.site import found, report
from tests.crawler import ORIGIN
from tests.declare import register_list

A, B = f"{ORIGIN}/a/", f"{ORIGIN}/b"
COMMA = f"{ORIGIN}/map/52,4"
CONSOLE = f"URL,Last crawled\r\n{A},2025-01-01\r\n{B},2025-01-02\r\n"
TABLES = {
    "Search Console": CONSOLE,
    "performance report": f"Top pages,Clicks,CTR\n{A},3,1.5%\n{B},0,0%\n",
    "no header": f"{A},2025-01-01\n{B},2025-01-02\n",
    "no header, numbers": f"{A},200\n{B},200\n",
    "one row lacks its date": f"{A}\n{B},2025-01-02\n",
    "semicolons": f"Adresse;Rang\n{A};0,8\n{B};0,5\n",
    "semicolons, no header": f"{A};0,8\n{B};0,5\n",
    "tabs": f"{A}\tMugs, blue\n{B}\tBowls, red\n",
    "spaces": f"{A}, 2025-01-01\n {B} , 2025-01-02\n",
    "trailing comma": f"{A},\n{B},\n",
    "trailing semicolon": f"URL;Status;\n{A};200;\n{B};200;\n;;\n",
    "one column": f"URL\n{A}\n{B}\n",
    "quoted": f'"{A}"\n"{B}"\n',
    "title": f"sep=,\nCrawl of 1 May, by Ann\n\n{CONSOLE}",
    "two exports": CONSOLE * 2,
    "second column": f'Title,Link\n"Mugs,\nblue",{A}\n#2,{B}\n',
    "several columns of URLs": f"Referrer,Address\n{ORIGIN}/x/,{A}\n{ORIGIN}/y/,{B}\n",
    "Excel's CSV": f"{A};Café\r\n{B};Thé\r\n".encode("cp1252"),
    "Excel's Unicode text": CONSOLE.replace(",", "\t").encode("utf-16"),
    "UTF-16 text": f"{A}\r\n{B}\r\n".encode("utf-16"),
    "UTF-16 with no mark": f"{A}\n{B}\n".encode("utf-16-be"),
    "old Mac lines": CONSOLE.replace("\n", ""),
}
FAULTS = {
    "columns or not": (f"{B},200\n{COMMA}\n", "may start a column or be part of the URL"),
    "title or headings": (f"Pages, 1 May\n{A}\n{COMMA}\n", "may start a column"),
    "unquoted comma": (f"{CONSOLE}{COMMA},2025-01-03\n", "line 4 has more columns"),
    "two columns of URLs": (f"{A},{B}\n{B},{A}\n", "columns 1 and 2 both hold URLs"),
    "open quote": (f'URL,Title\n{A},"Mugs\n{B},Bowls\n', "a quote on line 2 hides the URLs"),
    "no URL": ("Date,Clicks\n2025-01-01,3\n", "lists no page's URL"),
    "no scheme": ("URL\nwww.site.test/a/\n", "line 2, 'www.site.test/a/', is not one whole URL"),
    "other encoding": (f"{ORIGIN}/café/\n".encode("cp1252"), "Save it as UTF-8"),
    "endless line": (A + "a" * 200_000, "a line is too long"),
}


@pytest.fixture(autouse=True)
def _a_source(site):
    register_list("/a/", "/b", "/map/52,4")


@pytest.mark.parametrize("table", TABLES)
def test_the_column_of_urls_is_read(save, table):
    against = report(f"--against={save(TABLES[table], 'pages.csv')}")["against"]
    assert [against[key] for key in ("baseline", "lost", "invalid")] == [2, 0, 0]


@pytest.mark.parametrize(
    "text",
    [
        f"{A}\n{COMMA}\n",
        f"Crawl, 1 May\n{A}\n{COMMA}\n",
        f"URL\n{COMMA}\n",
        f'"{COMMA}",2025-01-01\n',
        f"{A};2025-01-01\n{COMMA};2025-01-01\n",
    ],
)
def test_a_comma_inside_a_url_stays(save, text):
    assert totals(save(text))[:2] == (text.count(ORIGIN), 0)


def test_a_text_sitemap_that_an_index_lists_has_no_columns(save):
    save(COMMA, "map.txt")
    assert totals(save(index("/map.txt")))[:2] == (1, 0)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_table_that_may_be_misread_is_refused(save, fault):
    content, cause = FAULTS[fault]
    assert cause in refusal(save(content))


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (f"{A}\nFatal error", 2),
        (f"www.site.test/c/\n{A}", 1),
        (f"{A}\n{B} 2025-01-01", 2),
        (f"{CONSOLE},2025-01-03", 4),
    ],
)
def test_a_line_with_no_url_fails_the_check(save, text, line):
    [(kind, cause)] = found(f"--against={save(text)}", fields=["kind", "cause"])
    assert kind == "lost-unchecked"
    assert f"sitemap.xml, line {line}, " in cause


def test_too_many_lines(save, monkeypatch):
    monkeypatch.setattr(tables, "MAX_LINES", 10)
    assert "over 10 lines" in refusal(save(A + "\n" * 11))


def test_search_consoles_zip_file(save):
    with ZipFile(packed := BytesIO(), "w") as archive:
        archive.writestr("Table.csv", CONSOLE)
    assert "it is a zip file or a workbook. Unpack it" in refusal(save(packed.getvalue()))
