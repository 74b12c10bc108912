"""Rules of thumb that recognise a login page, an empty shell, or a link that changes something."""
