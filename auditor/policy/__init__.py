"""What the config allows to stay, and until when."""
