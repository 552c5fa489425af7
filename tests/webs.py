"""Random link graphs for replays, and plain answers to what a crawl of one must do."""

import random
from collections import defaultdict, deque
from itertools import pairwise

from benchmarks.replay import Web
from crawlproj.urls import host_of


def random_web(seed, *, size=40, hosts=1, seeds=1, redirects=0.1, nofollow=0.15):
    """Has cycles, links to self, dead ends and a few popular pages."""
    chance = random.Random(seed)
    urls = [f"http://site{chance.randrange(hosts)}.test/{n}" for n in range(size)]
    popular = urls + chance.sample(urls, 4) * 5
    web = Web(urls[:seeds], {})
    for number, url in enumerate(urls):
        if number >= seeds and chance.random() < redirects:
            web.redirects[url] = chance.choice([other for other in urls if other != url])
            continue
        count = chance.randint(0, 6) if number >= seeds else 6
        targets = list(dict.fromkeys(chance.choices(popular, k=count)))
        web.nofollow[url] = [target for target in targets if chance.random() < nofollow]
        web.links[url] = [target for target in targets if target not in web.nofollow[url]]
    return web


def shortest_depths(web):
    depths, queue = {}, deque((seed, 0) for seed in web.seeds)
    while queue:
        url, depth = queue.popleft()
        if url not in depths:
            depths[url] = depth
            if url in web.redirects:
                queue.appendleft((web.redirects[url], depth))
            followed = web.links.get(url, []) + web.nofollow.get(url, [])
            queue.extend((target, depth + 1) for target in followed)
    return depths


def least_gap(requests):
    """Between two requests to one host."""
    times = defaultdict(list)
    for moment, url in requests:
        times[host_of(url)].append(moment)
    return min(b - a for moments in times.values() for a, b in pairwise(moments))
