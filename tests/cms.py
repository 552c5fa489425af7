"""Real MediaWiki and WordPress sites on loopback, from Debian's packages.

    with MediaWiki(articles=200, private=True) as wiki:
        crawl(wiki.url, login=wiki.login_url, ...)
        assert set(wiki.article_urls) <= fetched

A site is filled once and kept in the temporary folder. Each `with` serves a copy of its own, by
nginx and php-fpm. The software asks nothing of other hosts, but its pages do link to its makers'
sites, so do not let a crawl follow or check outside links.
"""

import fcntl
import hashlib
import json
import os
import random
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

from tests.crawling import wait_until
from tests.needs import missing, program
from tests.nginx import nginx

SCRIPTS = Path(__file__).with_name("cms_php")

CATEGORIES = ["Birds", "Rivers", "Tools", "Towns", "Trades", "Weather"]
# Real titles that look like a file, a path or a query.
ODD_TITLES = ["Node.js", "C++", "AC/DC", "Café Müller", "Rock & roll", "Who goes there?"]
ADJECTIVES = """amber ancient bitter bright broad coastal crooked distant dusty eastern famous
    frozen gentle golden hidden hollow humble inland lonely narrow northern painted quiet rocky
    royal rusty silver southern steep tidal upper western wild wooden""".split()
NOUNS = """abbey anvil barley beacon bridge canal castle cellar chapel compass ferry forge
    garden granary harbour heron island kiln lantern library market meadow mill orchard otter
    plough quarry railway school spring tannery tower valley vineyard weaver workshop""".split()
VERBS = """borders crosses faces feeds follows guards hides joins outlasts overlooks predates
    replaces resembles serves shelters supplies""".split()
PLACES = ["near", "behind", "beyond", "below", "above", "beside", "in front of", "far from"]

PHP_FPM = """
[global]
error_log = {home}/php-fpm.log
daemonize = no
[site]
listen = {home}/php.socket
pm = ondemand
pm.max_children = 4
clear_env = no
"""
FASTCGI = """
    include /etc/nginx/fastcgi_params;
    fastcgi_param HTTP_HOST $http_host;
    fastcgi_param SCRIPT_FILENAME $document_root$fastcgi_script_name;
    fastcgi_pass unix:{home}/php.socket;
"""


@dataclass
class Article:
    """What a site is filled with. A `revised` article was first saved without its last part."""

    title: str
    paragraphs: list[str]
    category: str
    date: str
    related: list[int]
    image: str | None
    revised: bool


def write_articles(count):
    """The same distinct articles on every call. Each is related to the next, and to two more."""
    rng = random.Random(1)

    def thing():
        return f"the {rng.choice(ADJECTIVES)} {rng.choice(NOUNS)}"

    def sentence():
        place = f"{rng.choice(PLACES)} {thing()}"
        return (
            f"Since {rng.randrange(1500, 2000)}, {thing()} {rng.choice(VERBS)} {thing()} {place}."
        )

    titles = dict.fromkeys(ODD_TITLES[:count])
    while len(titles) < count:
        titles[f"{thing()} of {rng.randrange(1500, 2000)}".capitalize()] = None
    return [
        Article(
            title=title,
            paragraphs=[" ".join(sentence() for _ in range(4)) for _ in range(rng.randint(3, 6))],
            category=CATEGORIES[number % len(CATEGORIES)],
            date=str(datetime(2025, 6, 30, 12) - timedelta(days=3 * (count - number))),
            related=[(number + 1) % count, rng.randrange(count), rng.randrange(count)],
            image=f"Picture-{number}.png" if number % 10 == 0 else None,
            revised=number % 5 == 0,
        )
        for number, title in enumerate(titles)
    ]


@contextmanager
def _daemon(words, socket, env=None):
    """Runs a server for the length of the block, from when it has made its socket."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(words, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            wait_until(lambda: socket.exists() or process.poll() is not None)
            if not socket.exists():
                log.seek(0)
                raise RuntimeError(f"{words[0]} did not start:\n{log.read()}")
            yield
        finally:
            process.terminate()
            process.wait()


class _Cms:
    """A filled site, served while in a `with` block. Only a logged-in user reads a private one.

    `articles[n]` is at `article_urls[n]`. `log()` is nginx's, as in tests/nginx.py.
    """

    user = "Reader"
    password = "cms-hunter2-horse"

    name: str
    routes: str

    def __init__(self, articles=200, *, private=False, address="127.0.0.1"):
        self.articles = write_articles(articles)
        self._private, self._address = private, address
        self._software = Path("/usr/share", self.name)
        if not self._software.exists():
            missing(f"the Debian package {self.name}")

    def __enter__(self):
        with ExitStack() as stack:
            self._home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cms-")))
            self._copy_filled_site()
            stack.enter_context(self._database())
            stack.enter_context(self._php_fpm())
            fastcgi = FASTCGI.format(home=self._home)
            routes = self.routes.format(home=self._home, fastcgi=fastcgi)
            self._server = stack.enter_context(
                nginx(self._software, address=self._address, directives=routes)
            )
            self._stack = stack.pop_all()
        self.origin, self.url = self._server.origin, self._server.url
        self.log, self.clear_log = self._server.log, self._server.clear_log
        return self

    def __exit__(self, *exception):
        self._stack.close()

    @cached_property
    def article_paths(self):
        """As the site's own links spell them."""
        return json.loads((self._home / "data" / "paths.json").read_text())

    @property
    def article_urls(self):
        return [self.origin + path for path in self.article_paths]

    def edit(self, number, paragraph):
        """Adds a paragraph to an article, by the code that an author's edit runs."""
        title = self.articles[number].title
        self._task("edit", title=title, paragraph=paragraph)

    def end_sessions(self):
        """Logs the user out everywhere, as when a session expires."""
        self._task("end_sessions")

    def _copy_filled_site(self):
        sources = [Path(__file__), *sorted(SCRIPTS.iterdir())]
        digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
        digest.update(str(self._software.stat().st_mtime).encode())
        cache = Path(tempfile.gettempdir(), f"crawlproj-cms-{os.getuid()}")
        cache.mkdir(mode=0o700, exist_ok=True)
        filled = cache / f"{self.name}-{len(self.articles)}-{digest.hexdigest()[:12]}"
        data = self._home / "data"
        with filled.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if filled.exists():
                shutil.copytree(filled, data)
                return
            data.mkdir()
            self._install()
            with self._database():
                articles = [asdict(article) for article in self.articles]
                self._task("fill", articles=articles, password=self.password)
            shutil.copytree(data, filled.with_suffix(".part"), dirs_exist_ok=True)
            filled.with_suffix(".part").rename(filled)

    @property
    def _environment(self):
        private = "yes" if self._private else ""
        return {"PATH": os.environ["PATH"], "CMS_HOME": str(self._home), "CMS_PRIVATE": private}

    def _php_options(self, **more):
        options = {
            "allow_url_fopen": 0,
            "sendmail_path": "/bin/true",
            "error_log": self._home / "php.log",
            "auto_prepend_file": SCRIPTS / f"{self.name}_start.php",
        }
        return [f"-d{name}={value}" for name, value in (options | more).items()]

    def _php(self, *words, given="", **options):
        command = [program("php"), *self._php_options(display_errors=1, **options), *words]
        done = subprocess.run(
            command, input=given, env=self._environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
        return done.stdout

    def _task(self, task, **given):
        given = json.dumps({"task": task, "user": self.user, **given})
        said = self._php(SCRIPTS / f"{self.name}_tasks.php", given=given)
        # WordPress exits with 0 when it gives up.
        assert said.endswith("done"), said[-4000:]

    def _php_fpm(self):
        found = sorted(Path("/usr/sbin").glob("php-fpm*")) or missing("the program php-fpm")
        configuration = self._home / "php-fpm.conf"
        configuration.write_text(PHP_FPM.format(home=self._home))
        words = [found[-1], "--allow-to-run-as-root", "-y", configuration, *self._php_options()]
        return _daemon(words, self._home / "php.socket", self._environment)


class MediaWiki(_Cms):
    """A wiki on SQLite, with articles under /wiki/ and their edit and history pages at /index.php.

    It has no robots.txt, as a new wiki has none.
    """

    name = "mediawiki"
    routes = r"""
        location = / {{ rewrite ^ /index.php; }}
        location ^~ /wiki/ {{ rewrite ^ /index.php; }}
        location ^~ /images/ {{ alias {home}/data/images/; }}
        location ~ ^/\w+\.php$ {{ {fastcgi} }}
    """

    @property
    def login_url(self):
        return f"{self.origin}/wiki/Special:UserLogin"

    @property
    def login_fields(self):
        return {"wpName": self.user, "wpPassword": self.password}

    def _install(self):
        data = self._home / "data"
        self._php(
            self._software / "maintenance" / "install.php",
            *("--dbtype=sqlite", "--dbname=wiki", f"--dbpath={data}", f"--confpath={self._home}"),
            *("--server=http://127.0.0.1", f"--pass={self.password}", "Wiki", "Admin"),
            auto_prepend_file="",
        )

    def _database(self):
        return ExitStack()


class WordPress(_Cms):
    """A blog on MariaDB, with dated permalinks, archives, a calendar, feeds and a sitemap."""

    name = "wordpress"
    routes = r"""
        index index.php;
        location / {{ try_files $uri $uri/ /index.php?$args; }}
        location ^~ /wp-content/uploads/ {{ alias {home}/data/uploads/; }}
        location ~ \.php$ {{ {fastcgi} }}
    """

    @property
    def login_url(self):
        return f"{self.origin}/wp-login.php"

    @property
    def login_fields(self):
        return {"log": self.user, "pwd": self.password}

    def _install(self):
        # To MariaDB, a folder is a database.
        (self._home / "data" / "mariadb" / "wordpress").mkdir(parents=True)

    def _database(self):
        socket = self._home / "mariadb.socket"
        options = """--no-defaults --skip-networking --skip-grant-tables --skip-innodb
            --default-storage-engine=MyISAM --user=root""".split()
        folders = [f"--datadir={self._home}/data/mariadb", f"--socket={socket}"]
        return _daemon([program("mariadbd"), *options, *folders], socket)
