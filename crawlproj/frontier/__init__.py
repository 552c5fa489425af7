"""What to fetch and when. No Scrapy, SQL or sockets; time is an argument."""
