"""What users write against: pages, requests, spiders, specs and seed lists."""
