"""Self-contained HTML pages: their shell, figures and skeleton player, and the report that is built from them."""
