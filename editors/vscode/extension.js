"use strict";
const vscode = require("vscode");

exports.activate = context => {
  context.subscriptions.push(vscode.debug.registerDebugAdapterDescriptorFactory("tracewalk", {
    createDebugAdapterDescriptor: session => new vscode.DebugAdapterExecutable(
      vscode.workspace.getConfiguration("tracewalk").get("path"), ["dap"],
      { cwd: session.workspaceFolder?.uri.fsPath }),
  }));
};
