<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/steno/page">
    <file>index.html</file>
    <file>page.css</file>
    <file>page.js</file>
    <file>capture.js</file>
  </gresource>
</gresources>
