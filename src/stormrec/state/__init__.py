"""What the stages remember: tables of flat arrays, saved and loaded by key group."""
