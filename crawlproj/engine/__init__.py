"""The add-on, and the parts of Scrapy's engine that it replaces."""
