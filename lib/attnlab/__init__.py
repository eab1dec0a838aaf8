"""The workbook's reference library: one module per chapter, plus data, plots and training helpers.

Nothing is imported here, so that using one module never loads another chapter's answers.
"""
