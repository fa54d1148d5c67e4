"""The pages: routes, templates and styles."""
