"""The queries behind the console's screens. Each costs about the same however large a run is."""
