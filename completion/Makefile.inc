completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = completion/opctl

# bash-completion loads the file that has the command's name.
completed = opannotate oparchive opcontrol ocount operf opfleet ophelp opreport optop
install-data-hook:
	cd "$(DESTDIR)$(completiondir)" && for name in $(completed); do $(LN_S) -f opctl $$name; done
uninstall-local:
	for name in $(completed); do rm -f "$(DESTDIR)$(completiondir)/$$name"; done
