"""What the commands share: options, exit statuses, and the text that they print."""
