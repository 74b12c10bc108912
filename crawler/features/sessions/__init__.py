"""Sessions: a cookie jar, headers and a proxy that stay together, and the logins that set them up."""
