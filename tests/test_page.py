"""The page of `annotate --html`, in headless Chromium."""

import html
import json
import os
import pathlib
import re

from support import profiles, tools
from support.profiles import BASE, Samples

PROBE = """<script>
const all = query => [...document.querySelectorAll(query)];
const row = all('#p1 .code tr').find(each => each.textContent.includes('div esi'));
const facts = {};
if (row) {
    row.dispatchEvent(new MouseEvent('mouseover', {bubbles: true}));
    facts.lit = all('.source .lit').map(each => each.lastChild.textContent.trim());
    row.querySelector('a').click();
    facts.target = document.querySelector(':target').lastChild.textContent.trim();
    facts.heat = all('#p1 .code tr').map(each => getComputedStyle(each).backgroundColor);
}
facts.listed = all('nav a').map(each => each.textContent);
facts.broken = all('a').map(each => each.getAttribute('href') || each.getAttribute('xlink:href'))
    .filter(link => link[0] != '#' || !document.getElementById(link.slice(1)));
facts.edges = all('#p1 svg .edge text').map(each => +each.textContent);
facts.tags = [...new Set(all('*').map(each => each.localName))];
all('section').forEach(each => each.style.contentVisibility = 'visible');
facts.text = document.body.innerText;
facts.fetched = performance.getEntriesByType('resource').length;
facts.spills = document.documentElement.scrollWidth > innerWidth;
document.documentElement.replaceChildren(JSON.stringify(facts));
</script>"""


def browse(path, width=1400):
    page = tools.write("probed.html", pathlib.Path(path).read_bytes() + PROBE.encode())
    out = tools.browse(page, f"--window-size={width},900")
    return json.loads(html.unescape(re.search(r"\{.*\}", out, re.DOTALL)[0]))


def test_links_heat_and_graph(costs, costs_trace):
    tools.need("dot")
    divide = next(address for address, text in profiles.disassembly(costs, "divide").items()
                  if text.startswith("div"))
    file = Samples("cycles").map(costs).add(BASE + divide, 90)
    file.add(BASE + tools.symbols(costs)["main"], 10).save("a.data")
    assert not tools.run("annotate", costs, "a.data", costs_trace, "--html", "a.html").out
    for width in (1400, 500):
        facts = browse("a.html", width)
        assert facts["listed"][:2] == ["divide", "main"]
        assert facts["lit"] == [facts["target"]] == ["sink = sum = ~sum / divisor;"]
        assert sum(not colour.endswith(", 0)") for colour in facts["heat"]) == 1
        assert {100, 300, 398} <= set(facts["edges"])
        assert not facts["broken"] and not facts["fetched"] and not facts["spills"]
        assert '// <b>&"mix"' in facts["text"] and "b" not in facts["tags"]


def test_without_graphviz(costs, costs_trace):
    tools.run("annotate", "-p", "divide", costs, costs_trace, "-o", "a.html", env={"PATH": "/none"})
    facts = browse("a.html")
    assert "svg" not in facts["tags"] and "With Graphviz" in facts["text"] and not facts["broken"]
    assert re.search(r"0x\w+\t0x\w+\t398", facts["text"])


def test_names_stay_text():
    name = "</title><img src=x onerror=alert(1)>'"
    tools.assemble(f'.type "{name}", @function\n"{name}": jz "{name}"; ret\n.size "{name}", 3')
    os.rename("code.elf", "<i>")
    path = Samples("<u>").map("<i>", 0, identity=b"").add(0x1000).save("<s>")
    tools.run("annotate", "<i>", path, Samples("<u>").save("<q>"), "--html", "a.html")
    facts = browse("a.html")
    assert facts["listed"] == [name] and "<q> has no samples" in facts["text"]
    assert not {"img", "i", "u", "s", "q"} & set(facts["tags"])
