"""Reading long results a part at a time. A cursor works on any server of the cluster, and after a restart."""
