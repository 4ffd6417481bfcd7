# The portal in a real Chromium, with real guests behind it. Its screenshots go to .screenshots.
{}
