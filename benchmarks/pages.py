"""An article inside the body of a news site's page."""

import html
import random
from collections.abc import Iterator, Sequence
from html.entities import codepoint2name

_SECTIONS = ["Política", "Economia", "Esportes", "Saúde", "Tecnologia", "Turismo", "Gastronomia", "Cultura"]
_MENU = "".join(
    f'<li class="menu-item"><a href="/secao/{n}" data-track="nav">{name}</a></li>' for n, name in enumerate(_SECTIONS)
)
_PAGE = """<body class="single single-post" data-theme="light"><!-- cabeçalho do site -->
<header id="masthead"><a href="https://example.org/" rel="home"><img src="/static/logo.png" alt="Página inicial"></a>
<nav aria-label="Seções"><ul class="menu">{menu}</ul></nav></header>
<style>.entry p {{ margin: 0 0 1em; font: 18px/1.5 Georgia, serif }} .menu > li {{ display: inline }}</style>
<main id="content"><article class="entry" itemscope itemtype="https://schema.org/NewsArticle">
<h1 class="entry-title" itemprop="headline">{title}</h1>
<div class="entry-meta"><time datetime="2027-01-02T09:00:00-03:00">02/01/2027</time>
<button type="button" class="share"><svg viewBox="0 0 24 24"><path d="M4 12v8h16v-8M12 2v13"/></svg>Compartilhar</button></div>
<div class="entry-content">{paragraphs}</div></article>
<aside class="related"><h2>Leia também</h2><a href="/n/1">Juros sobem e bolsa fecha em queda</a>
<a href="/n/2">Time vence clássico e assume a liderança</a></aside></main>
<footer class="site-footer"><p>&copy; 2027 Todos os direitos reservados.</p><a href="/privacidade">Privacidade</a></footer>
<script>window.dataLayer = window.dataLayer || []; for (var i = 0; i < ads.length; i++) {{ load(ads[i]); }}</script>
</body>"""  # noqa: E501
_ENTITIES = {code: f"&{name};" for code, name in codepoint2name.items() if code > 127}


def templated_pages(texts: Sequence[str], size: int, count: int) -> Iterator[str]:
    """Pages of one site, of about `size` characters: one long menu, and a different article each."""
    chance = random.Random(0)
    item = '<li class="c{:08x}"><a href="/p/{:09}">item</a></li>'
    menu = "".join(item.format(chance.getrandbits(32), chance.getrandbits(29)) for _ in range(size // 58))
    return (f"<ul>{menu}</ul><p>{' '.join(chance.sample(texts, 8))}</p>" for _ in range(count))


def as_page(text: str, entities: bool = False) -> str:
    """With `entities`, every accented letter is written as one, as older sites do."""
    lines = [html.escape(line).translate(_ENTITIES if entities else {}) for line in text.splitlines() if line.strip()]
    paragraphs = "\n".join(f'<p class="paragraph">{line}</p>' for line in lines[1:])
    return _PAGE.format(menu=_MENU, title=lines[0], paragraphs=paragraphs)
