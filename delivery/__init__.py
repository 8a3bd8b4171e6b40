"""What leaves a run: artifacts, reports and pushes.

To add a section to a report, write it in templates/html/ or templates/markdown/, and include it from
templates/report.html.j2 or templates/report.md.j2. What it needs worked out belongs in `report_data.ReportData`.
To add a format, see `reports`.
"""
