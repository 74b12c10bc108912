"""What a page is about: one product, or one article."""
