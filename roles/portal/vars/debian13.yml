portal_packages:
  - python3-fastapi
  - python3-uvicorn
  - python3-wsproto
  - python3-jinja2
  - python3-python-multipart
  - python3-pampy
  - libjs-xterm
  - openssl
