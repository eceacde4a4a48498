"""Reads Microsoft's compound files: Word, Excel and PowerPoint 97-2003, and Outlook's messages."""
