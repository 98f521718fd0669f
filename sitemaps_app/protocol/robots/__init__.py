"""robots.txt as crawlers read it: by RFC 9309, and by the parser that Google has published."""
