"""sandslam list"""


def command() -> None:
    """Show the installed plug-ins and the presets."""
    from sandslam import plugins
    from sandslam.cli.display import print_table
    from sandslam.io.config import preset_summary, presets

    rows = [
        [kind, plugin.name, plugin.package, plugin.summary if plugin.works else f"BROKEN: {plugin.summary}"]
        for kind in plugins.GROUPS
        for plugin in plugins.installed(kind)
    ]
    rows += [["preset", name, "", preset_summary(path)] for name, path in presets().items()]
    print_table(["kind", "name", "package", ""], rows)
