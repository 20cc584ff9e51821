# SPDX-License-Identifier: LGPL-2.1-or-later
"""`meson install` and the .deb, unpacked into a temporary folder, run without the checkout."""

import os
import re
import shlex
import unittest

from harness import BUILD, FILE_MS, ROOT, SHORT, TINY, Case, ffmpeg, run


class Install(Case):
    def run_without_checkout(self, *command, env, **options):
        """The checkout is covered where this user may mount; the loader's log tells anywhere."""
        kept = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("GST_", "STENO_", "LD_"))
        }
        log = self.folder / "loader"
        kept |= {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(log)}
        kept["GST_REGISTRY"] = str(self.folder / "registry")
        if run("unshare", "-rm", "mount", "-t", "tmpfs", "none", ROOT).returncode == 0:
            cover = [f"mount -t tmpfs none {shlex.quote(str(path))}" for path in (BUILD, ROOT)]
            script = " && ".join([*cover, 'exec "$@"'])
            command = ("unshare", "-rm", "sh", "-c", script, "sh", *command)
        result = self.succeed(*command, env=kept | env, cwd=self.folder, **options)

        loaded = "".join(path.read_text() for path in self.folder.glob("loader.*"))
        self.assertIn("libsteno.so", loaded)
        for folder in (BUILD, ROOT):
            found = re.search(rf"[ =]{re.escape(str(folder))}/.*", loaded)
            self.assertIsNone(found, f"a library came from {folder}")
        return result.stdout

    def check_prefix(self, prefix):
        heard = self.run_without_checkout(prefix / "bin/steno", "transcribe", *TINY, SHORT, env={})
        self.assert_heard(heard, SHORT, latency_ms=FILE_MS)

        plugins = next(prefix.rglob("libgststeno.so")).parent
        line = "! wavparse ! stenotranscriber model=tiny language-code=en ! text/plain ! fdsink"
        heard = self.run_without_checkout(
            *("gst-launch-1.0", "-q", "filesrc", f"location={SHORT}", *line.split()),
            env={"GST_PLUGIN_PATH": str(plugins)},
        )
        self.assert_heard(heard, SHORT)

        built = {path.name for path in (BUILD / "engine/backends").glob("*/*.so")}
        self.assertEqual({path.name for path in plugins.parent.glob("steno/*.so")}, built)
        return plugins.parent

    def test_meson_install_under_any_prefix(self):
        self.succeed("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", self.folder)
        prefix = next(self.folder.rglob("bin/steno")).parents[1].rename(self.folder / "moved")
        libdir = self.check_prefix(prefix)

        description = libdir / "pkgconfig/steno.pc"
        description.write_text(re.sub("^prefix=.*", f"prefix={prefix}", description.read_text()))
        flags = self.succeed("pkg-config", "--cflags", "--libs", description).stdout.split()
        program = self.folder / "library"
        self.succeed("cc", ROOT / "pipelines/examples/library.c", "-o", program, *flags)
        words = self.run_without_checkout(
            program,
            "tiny",
            env={"LD_LIBRARY_PATH": str(libdir)},
            input=ffmpeg("-i", SHORT, "-f", "f32le", "-"),
        )
        text = "".join(line.split("\t")[3] for line in words.decode().splitlines())
        self.assert_heard(text, SHORT)

    def configure(self, root, has_groups):
        """Returns what groupadd was asked. Any other program, such as systemctl, is not found."""
        programs = self.folder / f"programs-{has_groups}"
        programs.mkdir()
        (programs / "getent").symlink_to("/bin/true" if has_groups else "/bin/false")
        (programs / "groupadd").symlink_to("/bin/echo")
        return self.succeed("env", f"PATH={programs}", root / "DEBIAN/postinst", "configure").stdout

    def test_the_debian_package(self):
        env = self.stand_in_for_setup()
        package = self.succeed(ROOT / "pipelines/build-deb", self.folder, env=env).stdout.strip()
        self.assertRegex(package, r"/steno_[\d.]+_\w+\.deb$")
        depends = self.succeed("dpkg-deb", "--field", package, "Depends").stdout
        for name in ("libgstreamer1.0-0", "libjson-glib", "libcurl4", "gstreamer1.0-plugins-good"):
            self.assertIn(name, depends)
        built_with = self.succeed("pkg-config", "--modversion", "gstreamer-1.0").stdout
        self.assertIn(f"libgstreamer1.0-0 (>= {built_with.rpartition('.')[0]})", depends)
        self.assertRegex(
            self.succeed("dpkg-deb", "--field", package, "Maintainer").stdout, "<.+@.+>"
        )

        root = self.folder / "root"
        self.succeed("dpkg-deb", "--raw-extract", package, root)
        self.assertEqual(
            sorted(os.listdir(root / "DEBIAN")), ["control", "postinst", "shlibs", "triggers"]
        )
        self.assertEqual(self.configure(root, has_groups=True), "")
        self.assertEqual(self.configure(root, has_groups=False), "--system render\n")
        for path in ("man/man1/steno.1.gz", "bash-completion/completions/steno"):
            self.assertTrue((root / "usr/share" / path).is_file(), path)
        self.assertTrue((root / "lib/systemd/system/steno.service").is_file())
        self.succeed("dpkg-parsechangelog", "-l", root / "usr/share/doc/steno/changelog.gz")
        plugin = next(root.rglob("libgststeno.so"))
        self.assertNotIn("libav", self.succeed("readelf", "--dynamic", plugin).stdout)
        self.check_prefix(self.folder / "root/usr")


if __name__ == "__main__":
    unittest.main()
