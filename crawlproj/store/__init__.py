"""The job folder: its database and its append-only files. No Scrapy."""
