# The browser template, plus a tool that reads downloaded PDFs.
name: invoices
base: browser

packages:
  - poppler-utils

# Guest path: local path. A relative guest path is under /workspace.
files:
  invoice.py: ./invoice.py

# These run once, when the template is built.
run:
  - pdftotext -v
