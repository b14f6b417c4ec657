procedure Spin is
   package Engine is
      procedure Churn (Rounds : Integer);
   end Engine;

   package body Engine is
      procedure Churn (Rounds : Integer) is
         Last : Integer := 0 with Volatile;
      begin
         for I in 1 .. Rounds loop
            Last := I;
         end loop;
      end Churn;
   end Engine;

   procedure Helper with Import, Convention => C, External_Name => "plain__c";
begin
   Engine.Churn (1000);
   Helper;
end Spin;
