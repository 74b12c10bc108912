"""Whether a finished run looks broken, judged by its own figures and by those of the last healthy run."""
