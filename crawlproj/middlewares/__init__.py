"""The downloader middlewares. Each acts on the Request, so it works with any download handler."""
