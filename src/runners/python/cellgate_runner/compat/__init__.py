"""What libraries and VS Code expect of ipykernel."""
