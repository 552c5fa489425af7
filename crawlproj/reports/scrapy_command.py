"""Makes a command on a job folder one of Scrapy's."""

from argparse import ArgumentParser, Namespace

from scrapy.commands import ScrapyCommand

from crawlproj.reports.command import JobCommand


class ScrapyJobCommand(JobCommand, ScrapyCommand):
    """It has the name of its module, and takes Scrapy's global options beside its own."""

    requires_crawler_process = False

    def syntax(self) -> str:
        return f"[options] {' '.join(self.operands)}"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        self.add_own_options(parser)

    def run(self, args: list[str], opts: Namespace) -> None:
        self.exitcode = self.execute(type(self).__module__.rpartition(".")[2], args, opts)
