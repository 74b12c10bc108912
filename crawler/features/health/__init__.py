"""Whether a finished run looks broken, judged by its own figures and by those of recent healthy runs."""
