"""Reading what `crawlery metrics` serves."""

from urllib.request import ProxyHandler, build_opener

from prometheus_client.parser import text_string_to_metric_families


def get(url):
    with build_opener(ProxyHandler({})).open(url) as response:
        return response.read().decode()


def scrape(port):
    """Each value by its name and its labels' values, in the order of the labels' names."""
    families = text_string_to_metric_families(get(f"http://127.0.0.1:{port}/metrics"))
    samples = (sample for family in families for sample in family.samples)
    return {(s.name, *(value for _, value in sorted(s.labels.items()))): s.value for s in samples}
