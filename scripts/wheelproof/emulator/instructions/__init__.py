"""What each instruction computes, and the C that is generated from that."""
