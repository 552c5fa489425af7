"""Checks a crawl's arguments and settings, and builds its objects from them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.linkextractors import IGNORED_EXTENSIONS

from crawlproj.config.arguments import Arguments, parse_arguments
from crawlproj.config.refusals import check_settings
from crawlproj.config.secrets import Secrets
from crawlproj.config.seeds import Seeds
from crawlproj.config.settings import Config, read_config
from crawlproj.console import Console
from crawlproj.documents import formats
from crawlproj.engine.network import EngineNetwork
from crawlproj.engine.parts import Parts
from crawlproj.engine.profile import Profile, profile_of
from crawlproj.errors import InputError
from crawlproj.frontier.allowed_domains import AllowedDomains
from crawlproj.frontier.frontier import Frontier
from crawlproj.frontier.orders import ORDERS
from crawlproj.frontier.robots_cache import RobotsCache
from crawlproj.frontier.scope import LinkFilter, Scope
from crawlproj.model import Link, Skip
from crawlproj.net.addresses import AddressGuard
from crawlproj.net.client import Client
from crawlproj.net.credentials import Credentials
from crawlproj.net.sessions import CookieJars
from crawlproj.net.static_site import StaticSite
from crawlproj.store.plan import Limits, Plan
from crawlproj.urls import host_of, name_of, site_of
from crawlproj.worker.control import Control
from crawlproj.worker.job import OpenJob, previous_folder
from crawlproj.worker.loop import Worker
from crawlproj.worker.outcomes import Outcomes
from crawlproj.worker.previous import PreviousCrawl
from crawlproj.worker.processes import SupervisorLine
from crawlproj.worker.reading import Reader
from crawlproj.worker.redirects import Redirects
from crawlproj.worker.seeding import Seeding
from crawlproj.worker.session import LeaseSession

ASSET_EXTENSIONS = frozenset(
    {*IGNORED_EXTENSIONS, "gz", "tgz", "zst", "jar", "whl", "epub", "avif", "mjs", "wasm"}
    | {"woff", "woff2", "ttf", "otf", "eot", "mkv", "flac"}
)


def skipped_extensions(arguments: Arguments) -> frozenset[str]:
    """Links that end in these are not followed."""
    if arguments.assets:
        return frozenset()
    return ASSET_EXTENSIONS - formats.EXTENSIONS if arguments.documents else ASSET_EXTENSIONS


def assemble(crawler: Crawler, spider: Spider) -> tuple[Parts, OpenJob]:
    """Raises InputError for any mistake. Nothing is written until the job is opened."""
    settings, profile = crawler.settings, profile_of(spider)
    arguments = parse_arguments(profile.arguments, profile.declared)
    config = read_config(settings, arguments)
    check_settings(settings, config)
    site = StaticSite(arguments.folder, arguments.base_url) if arguments.folder else None
    if site:
        local = name_of(site_of(host_of(site.base_url)))
        config = replace(config, politeness=replace(config.politeness, local=local))
    secrets = Secrets()
    console = Console(live=not settings.getbool("LOG_ENABLED"))
    control = Control(console, secrets, SupervisorLine.of_this_process())

    guard, credentials = AddressGuard(config.allow_private), Credentials(arguments.headers)
    jars = CookieJars(arguments.cookies)
    link_filter = LinkFilter(
        scope=_scope(spider, profile, arguments),
        allow=arguments.allow,
        deny=arguments.deny,
        # A spider's own link extractors have their own lists.
        skipped_extensions=skipped_extensions(arguments) if profile.pick_links else (),
        max_length=config.url_length,
        # For an archive, the browser loads from any host already.
        embeds_anywhere=arguments.assets_anywhere
        or (arguments.warc and arguments.render != "never"),
        embeds_in_domain=site is None,
    )
    seeds = Seeds(
        [*arguments.seed, *profile.start_urls, *([site.first_page] if site else ())],
        arguments.seeds,
        routes=arguments.render != "never",
    )
    seeding = Seeding(
        seeds, link_filter.scope, guard, credentials, sitemaps=arguments.sitemap, static_site=site
    )
    if not seeding.count and not profile.has_own_start:
        raise InputError("Give a URL to start from: -a seed=https://example.org/")
    if arguments.login:
        if not config.cookies:
            raise InputError("-a login needs cookies, but COOKIES_ENABLED is off.")
        guard.add_seed(name_of(host_of(arguments.login)))
    logged_in = bool(credentials or arguments.cookies or arguments.login)
    seeding.filter = link_filter = replace(link_filter, logged_in=logged_in)
    secrets.add([*seeding.secrets, *credentials.secrets, *jars.secrets, settings["HTTPAUTH_PASS"]])
    secrets.add(arguments.login_fields.values())
    secrets.add_headers(config.headers)
    secrets.add_passwords([*config.proxies, arguments.store or ""])
    secrets.add_passwords(map(str, [*settings.getdict("FEEDS"), settings["FEED_URI"]]))

    def agent_at(origin: str) -> str:
        is_seeds = origin in credentials.by_origin
        return config.robots_agent if is_seeds else config.robots_agent_elsewhere

    jobdir = settings["JOBDIR"]
    since = previous_folder(spider.name, arguments, profile.own_arguments, seeding, jobdir)
    previous = _previous_crawl(since, arguments, profile, control) if since else None
    obey_nofollow = config.obey_robots and profile.is_site_spider and site is None
    reader = Reader(arguments, agent_at, previous, obey_nofollow=obey_nofollow)
    if arguments.render != "never":
        from crawlproj.browser.chromium import check_installed

        check_installed()
    plan = _plan(arguments, config, seeding, previous)
    job = OpenJob(spider.name, arguments, config, plan, seeding, control)
    has_secrets = logged_in or bool(secrets)
    client = Client(
        guard=guard,
        verify_certificates=config.verify_certificates,
        has_secrets=has_secrets or profile.has_callbacks,
    )
    network = EngineNetwork(crawler, client, uses_proxy=config.uses_proxy)

    def new_session(nudge: Callable[[], None]) -> LeaseSession:
        frontier = Frontier(
            config.politeness,
            RobotsCache(agent_at),
            obey_robots=config.obey_robots,
            needs_request=previous.needs_request
            if previous and (arguments.max_age or arguments.revisit)
            else None,
        )
        return LeaseSession(
            frontier, network, plan, seeding, control, has_secrets=has_secrets, nudge=nudge
        )

    outcomes = Outcomes(
        link_filter,
        Redirects(seeding, limit=config.redirects, sitemaps=arguments.sitemap, say=control.say),
        pick_links=profile.pick_links,
        external=arguments.external,
        links_insist=not profile.is_site_spider,
        traps=arguments.traps,
    )
    parts = Parts(
        profile=profile,
        arguments=arguments,
        config=config,
        secrets=secrets,
        control=control,
        link_filter=link_filter,
        credentials=credentials,
        jars=jars,
        client=client,
        static_site=site,
        previous=previous,
        reader=reader,
        outcomes=outcomes,
        worker=Worker(new_session, job.open_store, jars, control, config.patience),
    )
    return parts, job


def _scope(spider: Spider, profile: Profile, arguments: Arguments) -> Scope:
    domains = getattr(spider, "allowed_domains", None)
    if domains is None:
        return Scope(arguments.scope)
    if isinstance(domains, str):
        raise InputError("allowed_domains must be a list of domains, not one string.")
    kind = arguments.scope if "scope" in profile.arguments or not domains else "any"
    return AllowedDomains(kind, lambda: getattr(spider, "allowed_domains", None) or ())


def _previous_crawl(
    path: Path, arguments: Arguments, profile: Profile, control: Control
) -> PreviousCrawl:
    keeps_pages = arguments.warc or arguments.screenshots
    needs_bodies = keeps_pages or profile.runs_own_code or arguments.each is not None
    previous = PreviousCrawl(path, arguments, needs_bodies=needs_bodies)
    if arguments.revisit:
        from crawlproj.changes.selection import Selection

        previous.selection = Selection(
            previous.copies,
            arguments.revisit,
            lambda: control.folder.connect(arguments.store, read_only=True),
            sitemaps=arguments.sitemap,
        )
    return previous


def _plan(
    arguments: Arguments, config: Config, seeding: Seeding, previous: PreviousCrawl | None
) -> Plan:
    selection = previous and previous.selection
    return Plan(
        order=ORDERS[arguments.order],
        politeness=config.politeness,
        limits=Limits(
            depth=config.depth_limit,
            pages=config.page_limit,
            per_host=arguments.max_per_host,
            per_level=arguments.max_per_level,
        ),
        traps=arguments.traps,
        workers=arguments.workers,
        patience=config.patience,
        judge=seeding.judge_stored,
        leftovers=partial(_leftovers, previous, seeding, arguments.scope) if previous else None,
        goes_first=selection.is_sitemap if selection and selection.waits_for_sitemaps else None,
    )


def _leftovers(
    previous: PreviousCrawl, seeding: Seeding, scope: str, position: int
) -> tuple[list[Link], int]:
    links, position = previous.leftovers(position)
    # What a sitemap seed listed, or a page loaded, is still in reach of the same crawl.
    doubt = None if previous.area == (seeding.identity(), scope) else Skip.SCOPE
    judged = [
        replace(link, skip=seeding.judge_stored(link.url, link.route, doubt)) for link in links
    ]
    return judged, position
