"""What the pages show, worked out from the engine's results. No requests and no HTML here."""
