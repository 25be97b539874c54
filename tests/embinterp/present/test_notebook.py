from html.parser import HTMLParser


def parse_html(html):
    parser, tags, texts = HTMLParser(), [], []
    parser.handle_starttag, parser.handle_data = lambda *tag: tags.append(tag), texts.append
    parser.feed(html)
    return tags, texts


def test_summary_has_names_as_text(hostile):
    tags, texts = parse_html(hostile._repr_html_())
    assert "<img src=x onerror=alert(1)>" in texts
    assert not {"img", "script"} & {tag for tag, _ in tags}


def test_explore_embeds_the_report_in_an_iframe(hostile):
    ((tag, attributes),), _ = parse_html(hostile.explore()._repr_html_())
    assert (tag, dict(attributes)["srcdoc"]) == ("iframe", hostile.to_html())
